"""Playing any agent under any protocol, and writing down how it did."""
