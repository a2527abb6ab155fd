"""What every layer leans on: compiling, threads, forks, hashing and safe writes."""
