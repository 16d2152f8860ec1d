"""The suites: generators of rows, which run on every PE of a job."""
