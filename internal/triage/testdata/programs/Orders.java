package shop;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.*;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Fails in the way that its first argument names, for the order in its second. */
public class Orders {
    static String city(String address) { return address.trim(); }
    static String billingCity() { return city(null); }
    static String shippingCity() { return city(null); }

    static void call(String path, int status) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> { if (status > 0) exchange.sendResponseHeaders(status, -1); });
        server.start();
        try {
            URLConnection connection = new URL("http://127.0.0.1:" + server.getAddress().getPort() + path).openConnection();
            connection.setReadTimeout(1000);
            connection.getInputStream();
        } finally {
            server.stop(0);
        }
    }

    static void chargeCard(String id) throws IOException { call("/cards/" + id, 0); }

    static void handle(String bug, String id) throws Exception {
        switch (bug) {
            case "null-billing" -> List.of(id).forEach(each -> billingCity());
            case "null-shipping" -> List.of(id).forEach(each -> shippingCity());
            case "async-index" -> CompletableFuture.supplyAsync(() -> (new int[1])[id.length()]).join();
            case "http-400" -> call("/stock/" + id, 400);
            case "http-503" -> call("/stock/" + id, 503);
            case "payment-timeout" -> chargeCard(id);
            case "bad-number" -> Integer.parseInt(id);
        }
    }

    public static void main(String[] args) {
        try {
            handle(args[0], args[1]);
        } catch (Exception cause) {
            new RuntimeException("Listener failed for order " + args[1], cause).printStackTrace();
        }
    }
}
