"""Fails in the way that its first argument names, for the order in its second."""
import asyncio, http.server, json, sys, threading, time, traceback, urllib.request


def billing_city(order):
    return order.get("billing").city


def shipping_city(order):
    return order.get("shipping").city


def call(path, status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status) if status else time.sleep(5)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}{path}", timeout=1)


def charge_card(order):
    call("/cards/" + order["id"], None)


async def last_line(order):
    return [][len(order["id"])]


async def last_lines(order):
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(last_line(order))


bugs = {
    "task-group": lambda order: asyncio.run(last_lines(order)),
    "null-billing": billing_city,
    "null-shipping": shipping_city,
    "async-index": lambda order: asyncio.run(last_line(order)),
    "http-400": lambda order: call("/stock/" + order["id"], 400),
    "http-503": lambda order: call("/stock/" + order["id"], 503),
    "payment-timeout": charge_card,
    "bad-json": lambda order: json.loads('{"id": "%s",}' % order["id"]),
}


def handle(bug, order):
    try:
        bugs[bug](order)
    except Exception as cause:
        raise RuntimeError(f"handler failed for order {order['id']}") from cause


try:
    handle(sys.argv[1], {"id": sys.argv[2]})
except RuntimeError:
    traceback.print_exc()
