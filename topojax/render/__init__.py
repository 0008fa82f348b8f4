"""Pictures, text and GIFs of worlds and of what happens in them."""
