#![cfg_attr(fuzzing, no_main)]
lodgepole_fuzz::target!(packed);
