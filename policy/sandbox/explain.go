package sandbox

// Explain returns a hint if the sandbox is the likely cause of a failure.
func (b *Box) Explain(argv []string, exit Exit, outputTail []byte) string { return "" }
