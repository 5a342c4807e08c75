"""What every other package needs: errors, files, settings, seeds and limits."""
