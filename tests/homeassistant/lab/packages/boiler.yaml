switch: [{platform: vicare}]
