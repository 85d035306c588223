"""Questions put to a map or a flow, each answered by a frozen result."""
