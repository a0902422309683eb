name: Onceward
