"""The flight report of real logs. It draws with the simulators' report, and claims only what logs can show."""
