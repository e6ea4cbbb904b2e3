# `modern`, with more weight on the box for a pretrained start, which already finds the objects.
defaults: [modern]

lambda_xy: ${if_pretrained:1.0,0.5}
lambda_wh: ${if_pretrained:2.0,0.0}
