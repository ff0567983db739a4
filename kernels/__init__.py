"""Steps written for one trial, compiled to run several trials per instruction."""
