"""CloPN: baskets as products of primes, contexts by division, and closures by GCD."""
