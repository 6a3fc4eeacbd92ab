"""What is known of each topic: its users, sites and trend."""
