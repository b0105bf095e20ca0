# shellcheck shell=bash

put_identity() { :; }
remove_identity() { :; }
