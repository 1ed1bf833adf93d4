"""From the BS's estimate to what the users get: precoding, SINR, RI and CQI, throughput."""
