"""Each user's attentions, and the baskets in which they co-occur."""
