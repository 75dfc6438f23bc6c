#error "cowrt does not have Boehm's leak detector: `cowrt run --heap-snapshot` shows what is allocated"
