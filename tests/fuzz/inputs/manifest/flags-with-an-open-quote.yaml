flags: -O3 'open
