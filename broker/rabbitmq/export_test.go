package rabbitmq

// The conformance suite speaks in readable headers, and the client in tables.
var (
	ShowTable  = showTable
	BuildTable = buildTable
)
