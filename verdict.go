package lazaret

// Verdict says whether the business state that a plan expects holds.
type Verdict string

// What a verifier can answer.
const (
	Confirmed Verdict = "confirmed"
	Absent    Verdict = "absent"
	// Superseded means that a newer fact has replaced the message's.
	Superseded Verdict = "superseded"
	// Inconsistent means done twice, or half done.
	Inconsistent Verdict = "inconsistent"
	// Unknown means that the verifier cannot tell.
	Unknown Verdict = "unknown"
)

// What Lazaret records in place of an answer.
const (
	// NoAnswer means that the verifier failed, timed out or answered nonsense.
	NoAnswer Verdict = "no_answer"
	// NoVerifier means that none answers for the route.
	NoVerifier Verdict = "no_verifier"
)

// Answered reports whether v is one that a verifier can give.
func (v Verdict) Answered() bool {
	return v == Confirmed || v == Absent || v == Superseded || v == Inconsistent || v == Unknown
}

// Allows reports whether the route's effect may follow this verdict.
func (v Verdict) Allows(route Route) bool {
	if v == Inconsistent || v == Unknown {
		return !route.Publishes()
	}
	return v == Absent || v == NoVerifier
}

// Pending reports whether v, after an effect, is a reason to ask again.
func (v Verdict) Pending() bool { return v == Absent || v == Unknown || v == NoAnswer }

// Or returns v, or the earlier verdict where the verifier has now given no answer.
func (v Verdict) Or(earlier Verdict) Verdict {
	if v == NoAnswer && earlier != "" {
		return earlier
	}
	return v
}

// Contradicts reports whether v says that the expected state does not hold, which no attestation
// can overrule.
func (v Verdict) Contradicts() bool { return v == Absent || v == Inconsistent }

// Answer is a verifier's reply.
type Answer struct {
	Verdict Verdict `json:"verdict"`
	// Evidence says what the verifier saw. It is stored encrypted, outside workflow history.
	Evidence string `json:"evidence,omitempty"`
}
