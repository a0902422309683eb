# SPIN, which checks the model of the job table. It compiles each model with gcc.
install_peer() { debian spin; }
