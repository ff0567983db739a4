"""What agents do: adapt, exchange, weigh and combine."""
