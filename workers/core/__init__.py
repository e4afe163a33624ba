"""What every subject uses: stages, stored files, arrays and small numerical tools. It knows no subject."""
