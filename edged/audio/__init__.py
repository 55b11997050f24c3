"""Audio as the engine takes it: mono float32 at 16 kHz, with full scale at 1."""

RATE_HZ = 16_000
STEP_SAMPLES = 1_600
STEP_S = STEP_SAMPLES / RATE_HZ
