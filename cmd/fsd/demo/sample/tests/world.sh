expect 'Hello, world!'
