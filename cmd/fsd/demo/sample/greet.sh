#!/bin/sh
hello=Hello
echo "$hello, world!"
