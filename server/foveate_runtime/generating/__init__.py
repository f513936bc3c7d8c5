"""From a request for images to PNG files."""
