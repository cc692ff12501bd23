package triage

import "strings"

// A role is what a word says about the words beside it.
type role uint16

const (
	// statusKey comes before an HTTP status, codeKey before any other code.
	statusKey role = 1 << iota
	codeKey
	// errorKey and answerVerb come before a code or before a count.
	errorKey
	answerVerb
	// causeKey has a value that is part of the cause.
	causeKey
	// dataKind makes the "code" after it a piece of data.
	dataKind
	// namedThing comes before a name, with a preposition ahead of it or a predicate after the name.
	namedThing
	preposition
	predicate
	httpMethod
	calendar
	unit
)

// A change to this table changes group ids.
var roles = indexRoles(map[role]string{
	statusKey: "http https status statuscode httpstatus httpstatuscode httpcode responsecode responsestatus httperror",
	codeKey: `code errorcode errcode errno errornumber sqlstate sqlcode hresult exitcode returncode resultcode
		reasoncode rc winerror`,
	errorKey:   "error err",
	answerVerb: "returned returns responded answered replied response got received with",
	causeKey:   "error err reason cause msg message desc description exception",
	dataKind: `zip postal post area country currency promo coupon discount voucher product item sku tracking
		verification confirmation booking customer`,
	namedThing:  "user username customer tenant account host hostname",
	preposition: "for of by from to as on unknown invalid",
	predicate:   "from not is has was does already",
	httpMethod:  "get head post put patch delete",
	calendar: `mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday
		jan feb mar apr may jun jul aug sep oct nov dec
		january february march april june july august september october november december
		am pm utc gmt bst cet cest eet eest est edt cst cdt mst mdt pst pdt ist jst aest aedt`,
	unit: `ns us ms s sec secs second seconds millisecond milliseconds millis min mins minute minutes h hour hours
		day days b byte bytes kb mb gb tb kib mib gib tib usd eur gbp jpy chf cad aud`,
})

func indexRoles(lists map[role]string) map[string]role {
	index := map[string]role{}
	for r, list := range lists {
		for name := range strings.FieldsSeq(list) {
			index[name] |= r
		}
	}
	return index
}

func roleOf(text string) role {
	if strings.HasPrefix(text, "HTTP/") {
		return statusKey
	}
	var folded [16]byte
	// Of a key such as response.status, the last part counts.
	name := lastName(text)
	if name == "" || len(name) > len(folded) || !isLetter(name[0]) {
		return 0
	}
	return roles[string(appendFolded(folded[:0], name))]
}
