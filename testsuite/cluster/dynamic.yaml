frontend.enableServerVersionCheck: [{value: false}]
