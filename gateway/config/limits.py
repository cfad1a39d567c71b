"""The `limits` section: bounds on what clients and upstreams can make the gateway hold."""

from gateway.config.section import Positive, Section

MIB = 1024 * 1024


class Limits(Section):
    """Bounds on what clients and upstreams can make the gateway hold. Times are in milliseconds."""

    max_request_bytes: Positive = 16 * MIB
    max_upstream_message_bytes: Positive = 64 * MIB
    max_buffered_bytes: Positive = 512 * MIB
    max_calls_in_flight: Positive = 4000
    max_calls_per_user: Positive = 200
    max_open_streams: Positive = 5000
    max_streams_per_user: Positive = 50
    max_parked_calls: Positive = 200
    max_connections: Positive = 20_000
    max_processes: Positive = 200
    idle_timeout: Positive = 1_800_000
    question_timeout: Positive = 600_000
    approval_timeout: Positive = 3_600_000
    drain_timeout: Positive = 30_000
    calls_per_minute: Positive | None = None

    def is_set(self, field: str) -> bool:
        """Whether the configuration gives this limit, as against leaving it at its default."""
        return field in self.model_fields_set

    @property
    def process_cap(self) -> int:
        """`maxProcesses`. A file that sets only `maxConnections` means that to cap its processes too."""
        only_connections = self.is_set("max_connections") and not self.is_set("max_processes")
        return self.max_connections if only_connections else self.max_processes
