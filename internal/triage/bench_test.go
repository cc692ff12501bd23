package triage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

// BenchmarkTriage measures Group and Classify together, as intake calls them.
func BenchmarkTriage(b *testing.B) {
	megabyteOf := func(text string) []string { return []string{strings.Repeat(text, 1<<20/len(text))} }
	unlike := make([]string, 100_000)
	for i := range unlike {
		name := strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, fmt.Sprint(i))
		unlike[i] = "reserve order-5001: step " + name + " at 10.0.0.7:8443 returned 503 after 1.2s"
	}
	for _, test := range []struct {
		name  string
		texts []string
	}{
		{"one line", unlike[:1]},
		{"100000 unlike lines", unlike},
		{"Java trace", []string{recorded(b, "java/payment-timeout", "1")}},
		{"Python trace", []string{recorded(b, "python/http-503", "1")}},
		{"1 MB line", megabyteOf("order 17 failed ")},
		{"1 MB word", megabyteOf("a")},
		{"1 MB of frames", megabyteOf("\tat shop.Orders.handle(Orders.java:7)\n")},
		{"1 MB of causes", megabyteOf("Caused by: " + strings.Repeat("connection to 17 failed ", 80) + "\n")},
	} {
		b.Run(test.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				letter := lazaret.DeadLetter{Failure: lazaret.Failure{Reason: "HandlerFailed", Description: test.texts[i%len(test.texts)]}}
				triage.Group("orders", letter)
				triage.Classify(letter.Failure)
			}
		})
	}
}
