# Generated scenes; nothing is downloaded.
defaults: [custom]

root: "@shapes"
