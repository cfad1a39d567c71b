"""What the pages have in common: one look and one security policy, reading requests, and browser sessions."""
