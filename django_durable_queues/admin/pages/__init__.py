"""What the larger pages show. The admin imports these on a request, to keep start-up quick."""
