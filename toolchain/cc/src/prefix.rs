pub fn lay_out_prefix() {}
