package main

var exceptions = []string{}
