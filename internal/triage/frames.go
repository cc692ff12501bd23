package triage

import (
	"slices"
	"strings"
)

// A frame is a function of the application. The zero frame stands for one of a runtime or library.
type frame struct {
	// file is set where a function's name does not say whose it is.
	file, function string
}

// Java and .NET frames do not say where their code came from, so libraries are known by name.
var libraryNamespaces = strings.Fields(`
	java. javax. jakarta. jdk. sun. com.sun. kotlin. kotlinx. scala. akka. groovy. reactor. feign. okhttp3. okio.
	retrofit2. oracle. redis.clients. software.amazon. ch.qos. net.bytebuddy.
	org.springframework. org.apache. org.hibernate. org.postgresql. org.eclipse. org.jboss. org.glassfish. org.jooq.
	org.codehaus. org.aspectj. org.slf4j. org.junit.
	com.fasterxml. com.google. com.amazonaws. com.azure. com.microsoft. com.rabbitmq. com.mysql. com.zaxxer.
	com.mongodb. com.stripe. io.netty. io.grpc. io.quarkus. io.smallrye. io.vertx. io.micronaut. io.micrometer.
	io.opentelemetry. io.reactivex. io.confluent. io.lettuce. io.awspring. io.temporal. io.github.resilience4j.
	System. Microsoft. Azure. Amazon. Google. Grpc. Newtonsoft. Npgsql. MySqlConnector. MongoDB. StackExchange.
	Dapper. Polly. MassTransit. GreenPipes. NServiceBus. Rebus. Wolverine. MediatR. RabbitMQ. Confluent. Castle.
	Autofac. AutoMapper. FluentValidation. Refit. RestSharp. Stripe. lambda_method`)

var goStandardLibrary = strings.Fields(`archive bufio bytes compress container context crypto database encoding errors
	fmt hash html internal io iter log maps math mime net os panic path reflect regexp runtime slices sort strconv
	strings sync syscall testing text time unicode`)

// libraryPlaces are parts of the paths that runtimes and package managers keep their code under.
var libraryPlaces = []string{
	"/pkg/mod/", "@v", "/vendor/", "node_modules", "node:", "/var/runtime/",
	"site-packages", "dist-packages", "/lib/python", "/lib64/python", `\Lib\`, "<frozen ",
}

func inLibrary(path string) bool {
	return slices.ContainsFunc(libraryPlaces, func(place string) bool { return strings.Contains(path, place) })
}

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// cutGoLocation cuts off the line that Go prints under each function: a tab, a file and a line number.
func cutGoLocation(text string) (location, rest string, ok bool) {
	if !strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\tat ") {
		return "", text, false
	}
	location, rest, _ = strings.Cut(text, "\n")
	return location, rest, strings.Contains(location, ".go:") || strings.Contains(location, ".s:")
}

func goFrame(function, location string) frame {
	if strings.HasSuffix(function, ")") {
		function = function[:max(strings.LastIndexByte(function, '('), 0)]
	}
	root, _, _ := strings.Cut(function, "/")
	root, _, _ = strings.Cut(root, ".")
	if slices.Contains(goStandardLibrary, root) || inLibrary(location) || strings.HasPrefix(function, "created by ") {
		return frame{}
	}
	return frame{function: function}
}

// pythonFrame reads: File "/app/orders.py", line 12, in total.
func pythonFrame(line string) (frame, bool) {
	rest, ok := strings.CutPrefix(line, `File "`)
	if !ok {
		return frame{}, false
	}
	path, rest, ok := strings.Cut(rest, `", line `)
	if !ok || inLibrary(path) {
		return frame{}, ok
	}
	_, function, _ := strings.Cut(rest, ", in ")
	return frame{file: baseName(path), function: function}, true
}

// atFrame reads the frames of Java, .NET and Node, which all start with "at".
func atFrame(line string, indented bool) (frame, bool) {
	rest, ok := strings.CutPrefix(line, "at ")
	if !ok {
		return frame{}, false
	}
	function, location, called := strings.Cut(rest, "(")
	if called && !strings.Contains(function, " ") {
		return qualifiedFrame(function), true
	}
	if !called {
		function, location = "", strings.TrimPrefix(rest, "async ")
	}
	// Node: "at total (/app/orders.js:12:5)", or the location alone.
	file, _, located := strings.Cut(baseName(location), ":")
	if !located || inLibrary(location) || strings.HasPrefix(rest, "[") {
		return frame{}, indented
	}
	function = strings.TrimSpace(strings.TrimPrefix(function, "async "))
	return frame{file: file, function: function}, indented || strings.HasSuffix(file, "js") || strings.HasSuffix(file, ".ts")
}

func qualifiedFrame(function string) frame {
	generated := strings.Contains(function, "$$") || strings.Contains(function, "$Proxy")
	function = function[strings.LastIndexByte(function, '/')+1:] // after Java's module and class loader
	if generated || hasAnyPrefix(function, libraryNamespaces) {
		return frame{}
	}
	return frame{function: function}
}

// appendName appends the frame without the counters that compilers give to lambdas and state
// machines, which change with any edit above them. The digits of a name such as handleV2 stay.
func (f frame) appendName(to []byte) []byte {
	to = append(append(to, f.file...), ' ')
	for i, inCounter := 0, false; i < len(f.function); i++ {
		c, before := f.function[i], f.function[:i]
		inCounter = isDigit(c) && (inCounter || startsCounter(before))
		if !inCounter {
			to = append(to, c)
		}
	}
	return to
}

func startsCounter(before string) bool {
	return before == "" || strings.IndexByte("$_.|", before[len(before)-1]) >= 0 ||
		slices.ContainsFunc([]string{".func", ".gowrap", ".deferwrap", "-range", "DisplayClass"},
			func(generated string) bool { return strings.HasSuffix(before, generated) })
}
