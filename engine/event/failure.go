package event

// A Failure says why an attempt or a run failed.
type Failure struct {
	Class   Class  `json:"class"`
	Step    string `json:"step"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// A Class groups failures by what can be done about them.
type Class string

// These classes can be repaired: the same plan may pass on another try.
const (
	ToolFailure       Class = "tool_failure"            // a command failed
	EvaluationFailure Class = "evaluation_failure"      // a check failed, or an output is missing
	RepositoryFailure Class = "repository_failure"      // the worktree could not be prepared or written
	Timeout           Class = "timeout"                 // a command or a question ran out of time
	RateLimit         Class = "rate_or_allowance_limit" // a model's account has to wait, or to pay
	ProviderFailure   Class = "provider_failure"        // a model or an agent program did not answer
)

// These cannot: the plan or a person said no.
const (
	PolicyViolation  Class = "policy_violation"
	PermissionDenial Class = "permission_denial"
	BudgetExceeded   Class = "budget_exceeded"
)

// Nor can these: the same provider would fail in the same way.
const (
	AuthenticationFailure Class = "authentication_failure"
	InvalidModelResponse  Class = "invalid_model_response"
	MalformedToolCall     Class = "malformed_tool_call"
	IntegrationFailure    Class = "integration_failure"
)

// Repairable reports whether repair may reopen a failure of this class.
func (c Class) Repairable() bool {
	return c == ToolFailure || c == EvaluationFailure || c == RepositoryFailure || c == Timeout || c == RateLimit || c == ProviderFailure
}

// Known reports whether this format defines the class.
func (c Class) Known() bool {
	return c.Repairable() || c == PolicyViolation || c == PermissionDenial || c == BudgetExceeded ||
		c == AuthenticationFailure || c == InvalidModelResponse || c == MalformedToolCall || c == IntegrationFailure
}
