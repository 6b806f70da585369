package event

// ProgramLaunched is the intent to start an agent program inside an attempt's sandbox.
type ProgramLaunched struct {
	Attempt int      `json:"attempt"`
	Agent   string   `json:"agent"`
	Command []string `json:"command"`
	// Dir is where it sees the tree.
	Dir string `json:"dir"`
	// Holds names the credentials and variables that its provider gave it.
	Holds []string `json:"holds,omitempty"`
	// Hosts are its provider's own. What passes to them is not seen.
	Hosts []string `json:"hosts,omitempty"`
	// Recorded says that its model calls pass through the gateway. If not, they
	// are neither seen nor counted.
	Recorded bool `json:"recorded"`
	// Capability is the SHA-256 of the secret by which it reaches Docket's tools.
	Capability string `json:"capability,omitempty"`
}

// ProgramAttached is what a program said of itself, once it had a session.
type ProgramAttached struct {
	Attempt int    `json:"attempt"`
	Agent   string `json:"agent"`
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	Session string `json:"session,omitempty"`
}

// ConnectionRequested is the first time that an attempt asked the gateway for an
// address. It is durable before the connection is made.
type ConnectionRequested struct {
	Attempt int    `json:"attempt"`
	Host    string `json:"host"`
	Port    string `json:"port"`
	Allowed bool   `json:"allowed"`
}

// Type implements [Payload].
func (*ProgramLaunched) Type() string     { return "program.launched" }
func (*ProgramAttached) Type() string     { return "program.attached" }
func (*ConnectionRequested) Type() string { return "connection.requested" }
