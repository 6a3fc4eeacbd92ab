"""Why a word is in a group, down to the log rows. It only reads a warehouse, and imports nothing heavy."""
