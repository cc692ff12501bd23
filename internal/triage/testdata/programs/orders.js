// Fails in the way that its first argument names, for the order in its second.
const http = require("node:http");
const { once } = require("node:events");

const billingCity = (order) => order.billing.city;
const shippingCity = (order) => order.shipping.city;

async function call(path, status, { closed } = {}) {
  const server = http.createServer((_, response) => status && response.writeHead(status).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}${path}`;
  if (closed) await once(server.close(), "close");
  const response = await fetch(url, { signal: AbortSignal.timeout(1000) });
  throw Object.assign(new Error(`request to ${url} failed`), { status: response.status });
}

async function chargeCard(order) {
  await call(`/cards/${order.id}`).catch((cause) => {
    throw new Error(`charge of order ${order.id} failed`, { cause });
  });
}

const bugs = {
  "null-billing": (order) => [order].map(billingCity),
  "null-shipping": (order) => [order].map(shippingCity),
  "http-400": (order) => call(`/stock/${order.id}`, 400),
  "http-503": (order) => call(`/stock/${order.id}`, 503),
  "refused": (order) => call(`/stock/${order.id}`, 0, { closed: true }),
  "payment-timeout": chargeCard,
  "bad-json": (order) => JSON.parse(`{"id": "${order.id}",}`),
};

async function handle(bug, order) {
  await bugs[bug](order);
}

handle(process.argv[2], { id: process.argv[3] }).catch((error) => {
  console.log(error);
  process.exit();
});
