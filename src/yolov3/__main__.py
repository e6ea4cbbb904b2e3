from yolov3.cli.main import main

main()
