"""What operators watch: metrics, logs with request ids, and traces. None holds arguments or results."""
