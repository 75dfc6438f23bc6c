#error "cowrt does not have Boehm's disclaim procedures: use GC_register_finalizer_no_order"
