package triage_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

var update = flag.Bool("update", false, "rewrite testdata/groups.golden, which splits users' groups on upgrade")

// oneCause holds wordings with the values that may fill them.
var oneCause = [][]string{
	{"order %s not found", "5001", "404", "ORD-00001", "a17", "deadbeefcafe", "cus_NffrFeUfNVHibX"},
	{"at most 3 lines (got %s: too many)", "4", "9"},
	{"no stock for %s", "sku-1", "sku-1, sku-2, sku-3"},
	{"cannot greet %s today", `"Ann Lee"`, "'O'Brien'", "`bo`", "“Zoë”", "‘Al’", `"say \"hi\" twice"`, "b'raw'", "ann@example.com"},
	{"dial tcp %s: connection refused", "10.0.0.7:5432", "[fe80::abcd:ef]:80", "redis:6379", "db.internal:1", "localhost:443"},
	{"open %s: no such file", "/data/ann/in.csv", `C:\Data\Bo.csv`, "notes.txt", "https://example.com/a?who=bo&x=y"},
	{"gave up after %s", "1 second", "30 seconds", "2m30s", "450 ms", "00:01:40"},
	{"lease ended at %s", "2027-01-02T10:58:18Z", "Sat, 02 Jan 2027 10:58:18 GMT", "March 3 2026 4:05 PM"},
	{"query returned %s", "1 row", "500 rows", "503 rows"},
	{"Error: %s orders failed", "3", "404"},
	{"no depot for zip code %s", "94110", "404"},
	{"quota reached for tenant %s", "acme", "globex", "t-9"},
	{"user %s does not exist", "ann", "bo"},
	{"lookup failed region=%s", "north", "south"},
	{"Key (name)=(%s) already exists", "Ann Lee", "bo"},
	{"null value in column\nDETAIL: Failing row contains (%s)", "ann, null", "bo, null"},
	{"lock on order:%s was lost", "17", "e3871ffd", "1771f0af"},
	{"unexpected status %s", "200", "204"},
	{`HTTP 402: {"error": "card declined", "name": "%s"}`, "Ann", "Bo"},
	{"订单%s不存在", "17", "5001"},
}

// manyCauses holds wordings with the codes and words that make each a cause of its own.
var manyCauses = [][]string{
	{"HTTP %s", "400", "503"},
	{"upstream said HTTP/1.1 %s", "400", "503"},
	{"gateway returned %s for order 7", "400", "503"},
	{"Request failed with status code %s", "400", "503"},
	{"call failed, statusCode=%s", "400", "503"},
	{"GET https://example.com/stock/7: %s", "400", "503"},
	{"%s Server Error: for url: https://example.com", "500", "503"},
	{"error '%s' for url 'https://example.com'", "400 Bad Request", "502 Bad Gateway"},
	{"The remote server returned an error: (%s) Failed.", "400", "503"},
	{"call failed\n{\n  \"status\": %s\n}", "400", "503"},
	{"insert failed (SQLSTATE %s)", "23505", "23503", "40P01"},
	{"SQLSTATE[%s]: failed", "23000", "HY000"},
	{"Error %s (HY000): failed", "1205", "1213"},
	{"%s: failed", "ORA-00001", "ORA-00060"},
	{"[Errno %s] failed", "104", "111"},
	{"connect %s 10.0.0.7:80", "ECONNREFUSED", "ETIMEDOUT"},
	{"failed errno=%s", "EPIPE", "ENOENT", "-111", "-32"},
	{"rpc error: code = %s desc = failed", "Unavailable", "Internal"},
	{"COMException (%s): failed", "0x80004005", "0x80070005"},
	{"exit status %s", "1", "137"},
	{`402: "{"code":"%s"}"`, "card_declined", "expired_card"},
	{`failed err="%s" order=7`, "no stock", "no address"},
	{`"%s /orders/7" failed`, "GET", "DELETE"},
	{"lookup failed for user: %s", "locked", "missing"},
	{"could not handle the message\n%s", "no stock", "no address"},
	{"%s: failed", "psycopg2.errors.UniqueViolation", "psycopg2.errors.DiskFull", "s3.AmazonS3Exception"},
	{"订单17%s", "不存在", "已取消"},
}

func groupsOf(row []string) map[string][]string {
	groups := map[string][]string{}
	for _, value := range row[1:] {
		text := fmt.Sprintf(row[0], value)
		group := groupOf(described(text))
		groups[group] = append(groups[group], text)
	}
	return groups
}

func TestValuesDoNotSplitAGroup(t *testing.T) {
	for _, row := range oneCause {
		t.Run(row[0], func(t *testing.T) { require.Len(t, groupsOf(row), 1) })
	}
}

func TestCodesSplitAGroup(t *testing.T) {
	for _, row := range manyCauses {
		t.Run(row[0], func(t *testing.T) { require.Len(t, groupsOf(row), len(row)-1) })
	}
}

func TestFieldsOfACause(t *testing.T) {
	seen := map[string]bool{triage.Group("other", lazaret.DeadLetter{}): true}
	for _, letter := range []lazaret.DeadLetter{
		{},
		{Message: lazaret.Message{Type: "v1"}},
		{Message: lazaret.Message{Contract: "v1"}},
		{Message: lazaret.Message{Contract: "v2"}},
		{Failure: lazaret.Failure{Reason: "E1042"}},
		{Failure: lazaret.Failure{Reason: "E1043"}},
		{Failure: lazaret.Failure{Reason: "HTTP 503"}},
		{Failure: lazaret.Failure{ExceptionType: "expired"}},
		{Failure: lazaret.Failure{BrokerReason: "expired"}},
	} {
		group := triage.Group("orders", letter)
		require.False(t, seen[group], "%+v", letter)
		seen[group] = true
	}
	require.Equal(t,
		groupOf(lazaret.Failure{Reason: "order 1 is odd", ConsumerVersion: "1.7.1", Attempts: 1}),
		groupOf(lazaret.Failure{Reason: "order 2 is odd", ConsumerVersion: "1.7.2", Attempts: 5}))
}

func TestGroupsKeepTheirIDs(t *testing.T) {
	var ids strings.Builder
	fmt.Fprintln(&ids, triage.Group("orders", lazaret.DeadLetter{
		Message: lazaret.Message{Type: "OrderConfirmed", Contract: "order.confirmed.v2"},
		Failure: lazaret.Failure{Reason: "E1042", BrokerReason: "rejected", ExceptionType: "IOException"},
	}), "every field")
	for _, bug := range recordedBugs(t) {
		fmt.Fprintln(&ids, groupOf(described(recorded(t, bug, "1"))), bug)
	}
	for _, row := range append(oneCause[:len(oneCause):len(oneCause)], manyCauses...) {
		text := fmt.Sprintf(row[0], row[1])
		fmt.Fprintf(&ids, "%s %q\n", groupOf(described(text)), text)
	}
	if *update {
		require.NoError(t, os.WriteFile("testdata/groups.golden", []byte(ids.String()), 0o600))
	}
	golden, err := os.ReadFile("testdata/groups.golden")
	require.NoError(t, err)
	require.Equal(t, string(golden), ids.String())
}

func TestRandomValuesKeepTheGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hex := func(digits int) string { return fmt.Sprintf("%016x", random.Uint64())[:digits] }
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	fill := func(wording string) string {
		id := pick(fmt.Sprint(random.IntN(1000)), fmt.Sprint(random.Uint64()), "ord_"+fmt.Sprint(random.IntN(1e6)), hex(16),
			hex(8)+"-"+hex(4)+"-"+hex(4)+"-"+hex(4)+"-"+hex(12))
		at := time.Unix(random.Int64N(4e9), random.Int64N(1e9)).UTC()
		address := pick(fmt.Sprintf("10.%d.%d.7:%d", random.IntN(256), random.IntN(256), random.IntN(65536)),
			"["+hex(4)+":"+hex(4)+"::"+hex(4)+"]:443", "node-"+hex(5)+".example.com", "0x"+hex(12))
		return strings.NewReplacer("{id}", id, "{address}", address,
			"{time}", at.Format(pick(time.RFC3339Nano, time.RFC1123, time.UnixDate, time.DateTime, time.Kitchen, time.RFC850)),
			"{duration}", time.Duration(random.Int64N(1<<random.IntN(45))).String()).Replace(wording)
	}
	for _, wording := range []string{
		"order {id} failed at {time}: {address} answered HTTP 503 after {duration}",
		"[{time}] lock id={id} (held by {address}) was not released",
		"java.io.IOException: no reply to {id} from {address}\n\tat shop.Orders.call(Orders.java:7)",
		`{"error": "no stock", "order": "{id}", "at": "{time}"}`,
	} {
		want := groupOf(described(fill(wording)))
		for range 2000 {
			text := fill(wording)
			require.Equal(t, want, groupOf(described(text)), text)
		}
	}
}
