package frameworks

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// format turns a header, whose Value holds its raw bytes, into a field's text. It returns nothing
// for a value that it cannot read.
type format func(header lazaret.Header) string

// extract takes the group from a pattern's last match.
func extract(pattern string) format {
	compiled := regexp.MustCompile(pattern)
	return func(header lazaret.Header) string {
		if matches := compiled.FindAllStringSubmatch(header.Value, -1); matches != nil {
			return matches[len(matches)-1][1]
		}
		return ""
	}
}

// dotNetType takes the first of a list of type names, without its assembly, whose version would
// make a new type of every release.
var dotNetType = extract(`^([^,;\[]+)`)

// bigEndian reads a binary number of that many bytes. A broker with typed headers may hold a real
// number in its place.
func bigEndian(size int) format {
	return func(header lazaret.Header) string {
		if header.Type != lazaret.TypeString && header.Type != lazaret.TypeBytes {
			return header.Value
		}
		if len(header.Value) != size {
			return ""
		}
		number := int64(int8(header.Value[0])) //nolint:gosec // The first byte carries the sign.
		for _, next := range []byte(header.Value[1:]) {
			number = number<<8 | int64(next)
		}
		return strconv.FormatInt(number, 10)
	}
}

// plus adds to the number that another format reads.
func plus(difference int64, read format) format {
	return func(header lazaret.Header) string {
		number, err := strconv.ParseInt(read(header), 10, 32)
		if err != nil {
			return ""
		}
		return strconv.FormatInt(number+difference, 10)
	}
}

func verbatim(header lazaret.Header) string { return header.Value }

func unixMilliseconds(header lazaret.Header) string {
	milliseconds, err := strconv.ParseInt(header.Value, 10, 64)
	if err != nil {
		return ""
	}
	return time.UnixMilli(milliseconds).UTC().Format(time.RFC3339Nano)
}

// nServiceBusTime reads "2027-01-02 10:30:00:123456 Z", with its colon before the microseconds.
func nServiceBusTime(header lazaret.Header) string {
	text := header.Value
	if len(text) != len("2006-01-02 15:04:05:000000 Z") {
		return ""
	}
	return text[:10] + "T" + text[11:19] + "." + text[20:26] + "Z"
}

// endpoint takes the entity from a URI such as "rabbitmq://host/vhost/orders" or "kafka://topic/orders".
func endpoint(header lazaret.Header) string {
	uri, err := url.Parse(header.Value)
	if err != nil {
		return ""
	}
	path := strings.Trim(uri.Path, "/")
	switch {
	case uri.Opaque != "": // queue:orders
		return uri.Opaque
	case path == "": // sqs://orders
		return uri.Host
	case uri.Scheme == "sb": // An entity's name can have slashes.
		return path
	case uri.Scheme == "asb" && uri.Host == "topic":
		return strings.Replace(path, "/", "/Subscriptions/", 1)
	default:
		return path[strings.LastIndex(path, "/")+1:]
	}
}
