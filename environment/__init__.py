"""What agents do not control: the network, the data, chance and faults."""
