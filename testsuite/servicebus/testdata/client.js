// Sends to, dead-letters on and receives from the double with Microsoft's JavaScript client, and
// prints what it saw as JSON. Usage: node client.js CONNECTION_STRING
const { ServiceBusClient } = require("@azure/service-bus");

async function receive(receiver, count) {
  const messages = [];
  while (messages.length < count) {
    messages.push(...(await receiver.receiveMessages(count - messages.length)));
  }
  return messages;
}

async function queue(client) {
  await client.createSender("orders").sendMessages([
    { messageId: "good", body: "x".repeat(100_000) },
    { messageId: "bad", subject: "OrderConfirmed", body: { order: 5001 }, applicationProperties: { tenant: "acme", tries: 2 } },
  ]);
  const receiver = client.createReceiver("orders");
  const [good, bad] = await receive(receiver, 2);
  await receiver.renewMessageLock(good);
  await receiver.completeMessage(good);
  await receiver.abandonMessage(bad);
  const [again] = await receive(receiver, 1);
  await receiver.deadLetterMessage(again, { deadLetterReason: "BadAddress", deadLetterErrorDescription: "no street" });

  const deadLetters = client.createReceiver("orders", { subQueueType: "deadLetter" });
  const peeked = await deadLetters.peekMessages(10);
  const [dead] = await receive(deadLetters, 1);
  await deadLetters.completeMessage(dead);
  return {
    largeBodyLength: good.body.length,
    peeked: peeked.map((message) => message.messageId),
    subject: dead.subject,
    body: dead.body,
    tenant: dead.applicationProperties.tenant,
    deliveryCount: dead.deliveryCount,
    reason: dead.deadLetterReason,
    description: dead.deadLetterErrorDescription,
    // An empty queue makes this client drain its credit, which the Go client never does.
    left: (await deadLetters.receiveMessages(1, { maxWaitTimeInMs: 100 })).length,
  };
}

async function sessionOfASubscription(client) {
  await client.createSender("events").sendMessages({ body: "paid", sessionId: "cart-7" });
  const receiver = await client.acceptNextSession("events", "billing");
  const [message] = await receive(receiver, 1);
  await receiver.deadLetterMessage(message, { deadLetterReason: "Declined", deadLetterErrorDescription: "" });
  return { session: receiver.sessionId, body: message.body };
}

async function main() {
  const client = new ServiceBusClient(process.argv[2], { retryOptions: { maxRetries: 0 } });
  try {
    console.log(JSON.stringify({ queue: await queue(client), subscription: await sessionOfASubscription(client) }));
  } finally {
    await client.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
