# shellcheck shell=bash

put_tracer() { :; }
remove_tracer() { :; }
