configuration:
  extra_plugins:
    name: Extra plugins
    description: >-
      Python packages to install and enable, each written NAME==VERSION. List their dependencies too.
      A plugin is trusted with the whole home.
  trusted_proxies:
    name: Trusted proxies
    description: The addresses of reverse proxies that you have put in front of this app's ports.
  log_level:
    name: Log level
    description: How much the Log tab says.
