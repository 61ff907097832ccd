"""A throwaway service and PACS on this machine, for the demo, the benchmarks and the tests."""
