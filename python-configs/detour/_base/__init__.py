"""What every layer needs: errors, units, descriptions, and reading and writing files safely."""
