"""Events inside one process, and between the replicas that share a PostgreSQL database."""
