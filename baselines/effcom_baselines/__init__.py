"""The effcom command: experiments, figures and speed benchmarks."""
