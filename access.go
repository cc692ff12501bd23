package lazaret

import "time"

// Role is what a token may do.
type Role string

// The roles.
const (
	// RoleIntake reports dead letters, and reads nothing.
	RoleIntake Role = "intake"
	// RoleViewer reads cases, plans and audit trails, but no bodies or headers.
	RoleViewer Role = "viewer"
	// RoleOperator also reads evidence, reports, proposes and decides.
	RoleOperator Role = "operator"
	// RoleAdmin also manages tokens, and approves in an emergency.
	RoleAdmin Role = "admin"
)

// Roles lists every role.
func Roles() []Role { return []Role{RoleIntake, RoleViewer, RoleOperator, RoleAdmin} }

// TokenRequest asks for a token.
type TokenRequest struct {
	// Person is compared without regard to case. One person's tokens are all one approver.
	Person string   `json:"person"`
	Role   Role     `json:"role"`
	Teams  []string `json:"teams,omitempty"`
	Scope
}

// AllSignIns is the id under which a revocation lists a person's sign-ins at the identity provider.
const AllSignIns = "oidc:*"

// Token is a person's credential.
type Token struct {
	ID string `json:"id"`
	TokenRequest
	CreatedBy string `json:"created_by"`
	// Makers are CreatedBy, last, and before them whoever made that person's token, and so on.
	Makers []string `json:"makers,omitempty"`
	// Reach is what the scope comes to for one operation.
	Reach     SourceSet `json:"-"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Secret is present only in the answer that creates the token. The store has its hash.
	Secret string `json:"token,omitempty"`
}
