"""Scripts that do a job with another library, and print their answer as JSON."""
